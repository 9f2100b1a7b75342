from django.apps import AppConfig


class RolesConfig(AppConfig):
    name = "roles_app"

    def ready(self) -> None:
        from handoffs.audit import holders
        from roles_app.actions.erasing import RolesHolder
        from roles_app.actions.reserved import register_hooks

        register_hooks()
        holders.register(RolesHolder())
