from recallwatch.cli import main

main()
