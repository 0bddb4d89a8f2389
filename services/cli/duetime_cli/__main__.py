from duetime_cli.main import main

main()
