"""Speed and memory against the stock tools. docs/speed.md has the method and the figures."""
