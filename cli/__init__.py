"""The mmengine command: one module per subcommand."""
