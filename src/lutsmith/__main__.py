from lutsmith.cli.main import main

main()
