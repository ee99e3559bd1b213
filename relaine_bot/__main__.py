from relaine_bot.cli import main

main()
