"""`python -m tagbench`."""

from tagbench.cli.main import main

raise SystemExit(main())
