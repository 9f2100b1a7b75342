from django.apps import AppConfig


class DeliveryConfig(AppConfig):
    name = "handoffs.delivery"

    def ready(self) -> None:
        from handoffs.audit import holders
        from handoffs.delivery.erasure import Deliveries

        holders.register(Deliveries())
