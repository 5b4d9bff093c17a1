from gaitd.cli.main import main

raise SystemExit(main())
