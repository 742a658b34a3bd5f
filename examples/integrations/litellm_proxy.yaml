# Needs `pip install ".[litellm]" "litellm[proxy]"`, OPENAI_API_KEY and LITELLM_MASTER_KEY.
# Run: litellm --config litellm_proxy.yaml --host 127.0.0.1
model_list:
  - model_name: assistant
    litellm_params:
      model: openai/gpt-5-mini

litellm_settings:
  callbacks: [agent_tool_router.integrations.litellm.tool_router]
