"""The ways to say what each file is: a proposal, a pattern or a sample sheet."""
