from hetprof.cli import main

main()
