"""The package's logger. It emits nothing until the application configures logging."""

import logging

logger = logging.getLogger("mmengine_music")
logger.addHandler(logging.NullHandler())
failure_logger = logger.getChild("failures")  # logs one warning per failed song
