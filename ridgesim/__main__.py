from ridgesim.cli import main

main(prog_name="ridgesim")
