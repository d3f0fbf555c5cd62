"""The bodies of the services' HTTP requests and replies. Each service and the `terret` command share them."""
