"""Made-up recordings, for the demo and the tests."""
