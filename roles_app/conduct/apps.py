from django.apps import AppConfig


class ConductConfig(AppConfig):
    name = "roles_app.conduct"

    def ready(self) -> None:
        from handoffs.audit import holders
        from roles_app.actions.ledger import listen
        from roles_app.conduct.erasing import ConductHolder
        from roles_app.conduct.happenings import react

        listen(react)
        holders.register(ConductHolder())
