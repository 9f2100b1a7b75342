from django.apps import AppConfig


class ConductConfig(AppConfig):
    name = "roles_app.conduct"

    def ready(self) -> None:
        from handoffs import hooks
        from roles_app.actions.ledger import listen
        from roles_app.conduct.domain_events import react
        from roles_app.conduct.erasing import ConductRecords

        listen(react)
        hooks.records.append(ConductRecords())
