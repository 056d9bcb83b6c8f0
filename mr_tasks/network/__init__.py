"""The network and the feature encoding that CPBPNN and E-Bat share."""
