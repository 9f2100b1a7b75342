from django.apps import AppConfig


class HandoffsConfig(AppConfig):
    name = "handoffs"

    def ready(self) -> None:
        from handoffs import hooks
        from handoffs.account_actions.restoring import SignInRecords
        from handoffs.pages.signin import recording

        recording.listen()
        hooks.records.append(SignInRecords())
