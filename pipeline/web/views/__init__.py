"""One module for each page: its parameters, its route and its routes in the JSON API."""
