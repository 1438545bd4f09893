from poolstream.scenarios.cli import main

main(prog_name="poolstream")
