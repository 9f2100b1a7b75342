from django.urls import path

from handoffs.pages.desk import bulk, handoff, queue

urlpatterns = [
    path("", queue.queue, name="queue"),
    path("handoffs/live/", queue.live),
    path("handoffs/next/", queue.take_next),
    path("handoffs/bulk/", bulk.bulk),
    path("handoffs/<uuid:id>/", handoff.handoff, name="handoff"),
    path("handoffs/<uuid:id>/live/", handoff.live),
    path("handoffs/<uuid:id>/skip/", queue.skip),
    path("handoffs/<uuid:id>/claim/", handoff.claim),
    path("handoffs/<uuid:id>/renew/", handoff.renew),
    path("handoffs/<uuid:id>/release/", handoff.release),
    path("handoffs/<uuid:id>/comment/", handoff.comment),
    path("handoffs/<uuid:id>/reassign/", handoff.reassign),
    path("handoffs/<uuid:id>/attachments/<uuid:attachment_id>/", handoff.attachment),
]
