"""Where promptfoo would send a request, and with which key."""

from promptward.errors import InvalidField, InvalidInput
from promptward_evals.promptfoo.models.config import Config
from promptward_evals.providers.accounts import Service, checked_url, first_set
from promptward_evals.providers.provider import Connection

# These come before the variables that only the makers' SDKs read.
_URL_VARIABLES = {
    "openai": ("OPENAI_API_HOST", "OPENAI_API_BASE_URL"),
    "azure": ("AZURE_API_BASE_URL", "AZURE_OPENAI_API_BASE_URL", "AZURE_OPENAI_BASE_URL", "AZURE_API_HOST"),
    "google": ("GOOGLE_API_HOST", "GOOGLE_API_BASE_URL"),
    "ollama": ("OLLAMA_BASE_URL",),
}
_KEY_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "azure": ("AZURE_API_KEY", "AZURE_OPENAI_API_KEY"),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "google": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "ollama": ("OLLAMA_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY",),
}


def connection_to(service: Service, config: Config) -> Connection:
    stream = bool(config.take("stream", bool) or (service.name == "google" and config.take("streaming", bool)))
    if service.name == "ollama":
        # promptfoo takes these from the environment alone.
        return Connection(_url_from_environment(service, config), _key_from_environment(service, config), stream=stream)
    key, variable = config.take("apiKey", str) or None, config.take("apiKeyEnvar", str)
    use_default = config.take("useDefaultApiKey", bool) is not False
    if key is None and variable:
        key = config.env.get(variable, "")
    elif key is None:
        key = _key_from_environment(service, config) if use_default else ""
    return Connection(
        base_url=_url(service, config),
        key=key,
        key_required=config.take("apiKeyRequired", bool) is not False,
        headers=_headers(service, config),
        api_version=config.take("apiVersion", str) if service.name in ("azure", "google") else None,
        stream=stream,
        key_variable=variable,
    )


def _key_from_environment(service: Service, config: Config) -> str | None:
    variable = first_set(config.env, _KEY_VARIABLES[service.name])
    return variable and config.env[variable]


def _url_from_environment(service: Service, config: Config) -> str | None:
    try:
        return service.url_in(config.env, _URL_VARIABLES.get(service.name, ()) + service.urls)
    except InvalidInput as error:
        raise InvalidField(str(error)) from error


def _url(service: Service, config: Config) -> str | None:
    key = "apiHost" if "apiHost" in config and service.name != "anthropic" else "apiBaseUrl"
    if service.name == "azure" and "apiBaseUrl" in config:
        key = "apiBaseUrl"
    if not (given := config.take(key, str)):
        return _url_from_environment(service, config)
    url: str = service.url_of_host(given) if key == "apiHost" or service.name == "azure" else given
    try:
        checked_url(url, "It")
    except InvalidInput as error:
        raise InvalidField(str(error), (key,)) from error
    return url


def _headers(service: Service, config: Config) -> dict[str, str]:
    headers = service.headers_in(config.env)
    if service.name in ("openai", "openrouter") and (organization := config.take("organization", str)):
        headers["openai-organization"] = organization
    headers |= {str(name).lower(): str(value) for name, value in (config.take("headers", dict) or {}).items()}
    if service.name == "anthropic" and (betas := config.take("beta", list)):
        headers["anthropic-beta"] = ",".join(filter(None, [*map(str, betas), headers.get("anthropic-beta")]))
    return headers
