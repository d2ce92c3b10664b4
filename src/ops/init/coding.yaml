# For a coding agent behind `signoff hook`: it reads freely, and asks before anything else.
# The first name that matches applies. Try a call with `signoff explain Bash --details '{"command": "ls"}'`.
tools:
  - name: "{read,read_file,read_many_files,glob,grep,grep_search,search_file_content,ls,list_directory}"
    approval:
      required: false
      rules:
        # Files that tend to hold secrets. A search of a whole folder can still show their lines.
        - when: >-
            details.exists(key, type(details[key]) == string
              && details[key].matches('[.]env|[.]ssh|[.]aws|[.]pem$'))
          severity: high

  - name: "{todowrite,write_todos,update_plan}"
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
    approval: { severity: low, allow_for_secs: 1800 }

  - name: "*"
    approval: { severity: medium }
