from django.apps import AppConfig


class DeliveryConfig(AppConfig):
    name = "handoffs.delivery"

    def ready(self) -> None:
        from handoffs import hooks
        from handoffs.delivery.erasure import Deliveries

        hooks.records.append(Deliveries())
