from django.apps import AppConfig


class RolesConfig(AppConfig):
    name = "roles_app"

    def ready(self) -> None:
        from handoffs import hooks
        from roles_app.actions.erasing import RolesRecords
        from roles_app.actions.reserved import register_hooks
        from roles_app.actions.retention import RolesRetention
        from roles_app.pages import links

        register_hooks()
        hooks.records.extend([RolesRecords(), RolesRetention()])
        hooks.page_urls.update(links.FOR_HANDOFFS)
