"""`python -m leadwise`."""

from leadwise.cli import main

main()
