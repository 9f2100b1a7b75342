"""What holds for every page."""


def test_an_unknown_address_gets_a_page_with_the_navigation(client, clerk):
    client.force_login(clerk)
    response = client.get("/nowhere/")
    assert response.status_code == 404
    assert "Page not found" in response.text
    assert "Sign out" in response.text
