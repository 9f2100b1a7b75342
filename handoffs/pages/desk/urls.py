from django.urls import path

from handoffs.pages.desk import bulk, handoff, queue, waiting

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
    path("handoffs/<uuid:id>/ask/", waiting.ask),
    path("handoffs/<uuid:id>/hold/", waiting.hold),
    path("handoffs/<uuid:id>/end-hold/", waiting.end_hold),
    path("handoffs/<uuid:id>/extend/", waiting.extend),
    path("handoffs/<uuid:id>/withdraw/", waiting.withdraw),
    path("handoffs/<uuid:id>/correct/", waiting.correct),
    path("handoffs/<uuid:id>/attachments/<uuid:attachment_id>/", handoff.attachment),
]
