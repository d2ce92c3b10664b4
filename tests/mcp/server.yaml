tokens:
  - { name: agent, role: agent, token_env: SIGNOFF_TOKEN }
  - { name: anna, role: operator, token_env: OPERATOR_TOKEN }
approval:
  required_tools: [write_file]
tools:
  - { kind: human_approval, name: ask_before_send, prompt: "Send it?" }
