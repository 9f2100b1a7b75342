from django.apps import AppConfig


class SlackConfig(AppConfig):
    name = "handoffs.delivery.slack"

    def ready(self) -> None:
        from handoffs import hooks
        from handoffs.delivery.slack.outbox import Posts

        hooks.records.append(Posts())
