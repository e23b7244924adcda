from erc_pipeline.cli import main

main()
