from jbss_cli.cli.app import main

main()
