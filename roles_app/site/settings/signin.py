"""Sign-in, sessions and passwords."""

SIGNIN_APPS = ["allauth", "allauth.account"]
SIGNIN_MIDDLEWARE = ["allauth.account.middleware.AccountMiddleware"]

AUTH_USER_MODEL = "accounts.User"
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
ACCOUNT_ADAPTER = "handoffs.accounts.adapters.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
SIGNIN_FORM_TARGETS: list[str] = []
