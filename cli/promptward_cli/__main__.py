from promptward_cli.main import main

main()
