"""The pages and the JSON API of `pipeline serve`."""
