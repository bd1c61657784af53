from bisector_cli.main import main

main()
