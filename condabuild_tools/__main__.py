from condabuild_tools.cli.main import main

main()
