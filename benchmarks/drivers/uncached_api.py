"""The `duetime` command, with an API that keeps no answer and waits for every reading, however slow."""

from datetime import timedelta
from unittest.mock import patch

from duetime_cli.main import main

# Each of these fails if its name has gone.
with (
    patch("duetime_api.cache._LONGEST", 0),
    patch("duetime_api.gauges._PATIENCE", 60),
    patch("duetime_api.insights.forecaster._STALE_AFTER", timedelta(0)),
):
    main()
