"""The entry point of `python -m mmengine_music.cli`, which is equivalent to `mmengine`."""

from .main import main

raise SystemExit(main())
