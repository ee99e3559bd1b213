display_information:
  name: Relaine
  description: A model proposes, a person decides, and exactly that runs once.
features:
  bot_user:
    display_name: Relaine
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  slash_commands:
  - command: /relaine
    description: Ask for something that a person then approves
    usage_hint: add "Renew the certificate" | pending | help
    should_escape: true
  shortcuts:
  - name: Make a proposal
    type: message
    callback_id: propose_message
    description: Turn this message into a proposal that links back to it
oauth_config:
  scopes:
    bot:
    - commands
    - chat:write
    - users:read
    - usergroups:read
    - channels:read
    - groups:read
    - files:write
    - channels:history
    - groups:history
    - im:history
    - im:write
    - app_mentions:read
settings:
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events:
    - app_home_opened
    - message.im
    - app_mention
  org_deploy_enabled: false
  token_rotation_enabled: false
