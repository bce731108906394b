# This file marks the project's root. The registry is .prompts/registry.db, unless PROMPTS_URL or this names another:
# registry: postgresql://user@host/prompts
