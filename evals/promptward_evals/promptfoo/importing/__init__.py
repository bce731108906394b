"""Turns a promptfoo config into prompt, tool and suite files, and checks that they mean the same."""
