"""The built-in sets, in the order of the group `all`. For a new set, add a module here and an entry below."""

from . import beats, fingerprint, flow, harmony, loudness, mayer, rhythm, ssd, tempo, terms, texture, thompson, timbre

BUILT_IN_EXTRACTORS = {
    extractor.name: extractor
    for extractor in (
        *(rhythm.RP, rhythm.RP_RAW, ssd.SSD, rhythm.RH, rhythm.MVD, ssd.TSSD, rhythm.TRH),
        *(timbre.TIMBRE, texture.TEXTURE),
        *(tempo.TEMPO, harmony.KEY, harmony.CHROMA, loudness.LOUDNESS),
        *mayer.SETS,
        *thompson.SETS,
        flow.FLOW,
        terms.TERM_COUNTS_EXTRACTOR,
        beats.BEATS,
        fingerprint.AUDIO_FINGERPRINT,
        fingerprint.WHOLE_SONG_FINGERPRINT,
    )
}
