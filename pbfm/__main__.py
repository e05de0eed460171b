"""`python -m pbfm` is the `pbfm` command."""

import sys

from pbfm.cli.main import main

sys.exit(main())
