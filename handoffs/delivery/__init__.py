"""The only code that sends anything: webhooks, mail and chat, and the notices behind them."""
