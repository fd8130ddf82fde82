"""Wrong channel settings are named, and no message repeats a secret."""

import pytest

from recallwatch.errors import InputError
from tests.operations.events import SECRET

MAIL = {"type": "email", "host": "mail.example.com", "from": "a@example.com", "to": "b@example.com"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url": f"https://example.com/{SECRET}"}, "Set type to one of 'webhook'"),
        ({"type": "pagerdutty"}, "Did you mean 'pagerduty'?"),
        ({"type": "slack"}, "channels.it: url is required"),
        ({"type": "slack", "uri": SECRET}, "Did you mean 'url'?"),
        ({"type": "slack", "url": f"example.com/{SECRET}"}, "url is not a web address"),
        ({"type": "slack", "url": f"https://example.com:{SECRET}/"}, "url is not a web address"),
        ({"type": "slack", "url": [SECRET]}, "channels.it.url: Input should be a valid string"),
        ({"type": "slack", "url": f"https://example.com/{SECRET}", "url_env": "A"}, "set together"),
        ({"type": "slack", "url_env": f"https://example.com/{SECRET}"}, "the name of an environment variable"),
        ({"type": "pagerduty", "routing_key_env": SECRET}, "the name of an environment variable"),
        ({"type": "pagerduty", "routing_key": SECRET + "x"}, "33 characters, not 32"),
        ({"type": "webhook", "url_env": "A", "token": f"Bearer {SECRET}"}, "without 'Bearer'"),
        ({"type": "webhook", "url_env": "A", "timeout": 0}, "channels.it.timeout"),
        ({"type": "webhook", "url_env": "A", "severities": ["critical"]}, "'page' or 'notice'"),
        ({"type": "apprise", "url": SECRET}, "not an Apprise URL"),
        (MAIL | {"to": "b@example.com, c@example.com"}, "several as a list"),
        (MAIL | {"password": SECRET}, "both username and password_env"),
        (MAIL | {"username": "a", "password": SECRET, "security": "none"}, "in the clear"),
    ],
)
def test_a_wrong_setting_is_named(site, settings, message):
    with pytest.raises(InputError) as refusal:
        site.configure(it=settings)
    assert message in str(refusal.value)
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(("label", "message"), [("my-team", "refuses the label name"), ("monitor", "set for you")])
def test_alertmanager_labels_are_checked(site, label, message):
    with pytest.raises(InputError, match=message):
        site.configure(f'[channels.it]\ntype = "alertmanager"\nurl_env = "A"\nlabels = {{ {label} = "x" }}')
