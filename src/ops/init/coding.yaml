# For a coding agent behind `signoff hook`: it reads freely, and asks before anything else.
# The first name that matches applies. Try a call with `signoff explain Bash --details '{"command": "ls"}'`.
tools:
  - name: "{read,read_file,glob,grep,grep_search,search_file_content,ls,list_directory}"
    approval:
      required: false
      rules:
        # Files that tend to hold secrets. A search of a whole folder can still show their lines.
        - when: >-
            details.exists(key, key != 'pattern' && type(details[key]) == string
              && details[key].matches('[.](env|envrc|ssh|aws|pem)([^a-z]|$)'))
          severity: high

  # These only keep notes, or talk to the person at the keyboard.
  - name: "{todowrite,write_todos,update_plan,askuserquestion,enterplanmode,exitplanmode}"
    approval: { required: false }

  - name: "{bash,powershell,shell,run_shell_command}"
    approval:
      rules:
        # A pattern proves nothing about a command, so it only raises the severity.
        - when: >-
            has(details.command) && type(details.command) == string
              && details.command.matches('(^|[^a-z])(rm|sudo|dd|mkfs|push|reset|curl|wget)( |$)')
          severity: high

  # The approver can allow one of these for the next half hour of the session.
  - name: "{edit,multiedit,write,notebookedit,apply_patch,write_file,replace}"
    approval:
      severity: low
      allow_for_secs: 1800
      rules:
        # That half hour does not cover files that turn this hook off, or run commands by themselves.
        - when: >-
            details.exists(key, key in ['file_path', 'path', 'command'] && type(details[key]) == string
              && details[key].matches('(?i)[.](claude|codex|gemini|cursor|git)/(settings|hooks|config)|mcp[.]json|server[.]ya?ml|[.](env|envrc|ssh|bashrc|zshrc|profile)([^a-z]|$)'))
          severity: high

  - name: "*"
    approval: { severity: medium }
