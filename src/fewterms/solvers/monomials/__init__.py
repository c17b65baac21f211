"""The search for a few monomials, among up to a billion, that explain a target."""
