"""Being a package lets the browser and its dashboard end with these tests."""
