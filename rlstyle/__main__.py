from rlstyle.cli import main

main()
