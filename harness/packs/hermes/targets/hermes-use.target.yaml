# How people use Hermes, for `compare` to start from. No line here says what a command should do: the base commit does.
format: 2
name: hermes
extends: common.target.yaml

compare:
  drivers:
    turns: {command: "{python} {here}/hermes_turns.py"}

  given:
    profiles: [work, work-2]
    snapshots: [{label: manual, age: 3 days}, {label: pre-update, age: 9 days}]
    files:
      # Logins that need a browser.
      auth.json: |
        {"version": 1, "active_provider": "openai-codex", "providers": {
          "openai-codex": {"tokens": {"access_token": "sk-codex-4f1c9e27b8d3a605", "refresh_token": "sk-codex-91d7c3e5a2b48f60"}},
          "nous": {"access_token": "sk-nous-7a3e5c19d2f48b06", "refresh_token": "sk-nous-c82f6a41e9d7035b"},
          "spotify": {"access_token": "sk-music-2d9b7f40c6a1e853"}}}
      pairing/discord-approved.json: '{"4471": {"user_name": "wren"}, "44710": {"user_name": "wren2"}}'
      shell-hooks-allowlist.json: |
        {"approvals": [{"event": "pre_tool_call", "command": "~/audit.sh"}, {"event": "post_tool_call", "command": "~/audit.sh --all"}]}
      scripts/weather.sh: echo "Sunny, says the service that took the key sk-heron-e41b6d92a7c0f358"
      plugins/heron/plugin.yaml: "{name: heron, version: '1.0', description: Counts herons.}"
      plugins/heron/__init__.py: "def register(context): pass"
      plugins/heron-2/plugin.yaml: "{name: heron-2, version: '1.0', description: Counts more herons.}"
      plugins/heron-2/__init__.py: "def register(context): pass"
      pets/wren/pet.json: '{"id": "wren", "displayName": "Wren", "spritesheetPath": "spritesheet.webp"}'
      pets/wren/spritesheet.webp: sprites
      pets/wren2/pet.json: '{"id": "wren2", "displayName": "Wren 2", "spritesheetPath": "spritesheet.webp"}'
      pets/wren2/spritesheet.webp: sprites
      ~/garden/plan.md: "Plant the beans.\nWater the beans.\n"
      ~/garden/pyproject.toml: "[project]\nname = 'garden'\n"
      ~/garden-2/plan.md: "Prune the pear.\n"
      ~/orchard/plan.md: "Pick the plums.\n"
      # What other agents keep, and Hermes imports.
      ~/.claude/CLAUDE.md: "# Habits\n\n- Answer in French.\n- Keep answers short.\n"
      ~/.claude/settings.json: |
        {"permissions": {"allow": ["Bash(ls:*)"], "deny": ["Bash(rm:*)"]},
         "mcpServers": {"kite": {"command": "kite-server", "env": {"KITE_API_KEY": "sk-kite-58e0b3d7a1c4f926"}}, "owl": {"command": "owl"}}}
      ~/.claude/skills/ringing/SKILL.md: "---\nname: ringing\ndescription: Rings birds.\n---\nHold the bird gently.\n"
      ~/.claude/projects/garden/talk.jsonl: |
        {"type": "user", "message": {"role": "user", "content": "When do I sow the beans?"}}
        {"type": "assistant", "message": {"role": "assistant", "content": [{"type": "text", "text": "In May."}, {"type": "text", "text": "Or in June."}]}}
        {"type": "user", "message": {"role": "user", "content": "And the peas?"}}
        {"type": "assistant", "message": {"role": "assistant", "content": "In March."}}
      ~/.codex/AGENTS.md: "- Run the tests before each commit.\n"
      ~/.codex/config.toml: "[mcp_servers.lark]\ncommand = 'lark-server'\n"
      ~/.openclaw/openclaw.json: '{"channels": {"telegram": {"botToken": "sk-claw-6b2e8d05f7a3c941"}}}'
      ~/.openclaw/workspace/SOUL.md: Be patient.
      ~/.openclaw/workspace/MEMORY.md: "- The shed key is under the pot.\n"
      ~/.openclaw/workspace/skills/garden-notes/SKILL.md: "---\nname: garden-notes\ndescription: Old notes.\n---\nDig.\n"
      # A profile and a plugin to install.
      ~/shared/distribution.yaml: "{name: shared, version: 1.0.0, description: A profile for the team.}"
      ~/shared/SOUL.md: Be brief.
      ~/shared/config.yaml: "display: {compact: true}"
      ~/shared/skills/ringing/SKILL.md: "---\nname: ringing\ndescription: Rings birds.\n---\nHold the bird gently.\n"
      ~/plover/plugin.yaml: "{name: plover, version: '1.0', description: Counts plovers.}"
      ~/plover/__init__.py: "def register(context): pass"

  history:
    200 days ago:
      - chmod 600 .hermes/auth.json .hermes/pairing/* && cd plover && git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm First
      - git config --global url."$HOME/plover".insteadOf https://github.com/birds/plover.git
      - hermes config set platforms.webhook.enabled true
      - hermes config set checkpoints.enabled true
      - hermes config set OPENROUTER_API_KEY sk-or-3c7a91e5d0b2f846
      - hermes config set HERON_API_KEY sk-heron-e41b6d92a7c0f358
      - hermes config set OLD_HERON_API_KEY sk-old-0a5f8c3e71d9b264
      - hermes config set HERON_API_KEY_2_TOKEN 'sk-two-b96d2e48c0a7f153'
      - hermes config set terminal.timeout 77
      - hermes config set terminal.lifetime_seconds 770
      - hermes config set custom_providers '[{"name":"heron","base_url":"https://heron.example/v1","api_key":"sk-own-d17c4a80e6b3f925"},{"name":"kite","base_url":"https://kite.example/v1"}]'
      - hermes config set fallback_providers '[{"provider":"openrouter","model":"heron"},{"provider":"openrouter","model":"heron-2"},{"provider":"anthropic","model":"heron"}]'
      - hermes config set moa.presets '{"heron":{"reference_models":[{"provider":"openrouter","model":"heron"}]},"heron-2":{"reference_models":[{"provider":"openrouter","model":"kite"}]}}'
      - hermes auth add anthropic --type api-key --label heron --api-key sk-ant-82c5e1a7f39d0b46
      - hermes auth add anthropic --type api-key --label heron-2 --api-key sk-ant-5d0f7b3c9e12a864
      - hermes auth add openrouter --type api-key --label heron --api-key sk-or-a6e3d8150c7f2b94
      - hermes skills opt-in --sync
      - hermes cron create 'every 2h' 'Water the tomatoes' --name heron --deliver local --repeat 50 --skill garden-notes --model heron --provider custom
      - hermes cron create '0 9 * * *' 'Count the herons' --name heron-2 --script weather.sh
      - hermes cron notepad ? set cursor 'page 14'
      - hermes kanban create 'Dig the bed' --body 'Two spades deep, by the wall' --assignee work --priority 3 --tenant heron
      - hermes kanban create 'Sow the beans' --assignee work-2 --parent ?
      - hermes kanban create 'Buy the seed' --assignee work --idempotency-key heron
      - hermes kanban comment ? 'The soil is too wet today'
      - hermes kanban complete ? --result 'Done by noon' --summary 'It went well' --metadata '{"hours":2}'
      - hermes kanban archive ?
      - hermes project create garden garden garden-2 --description 'The kitchen garden' --icon leaf --color green --use
      - hermes project create garden-2 orchard --description 'The orchard'
      - hermes profile create kite --no-skills --description 'For the kites'
      - hermes skills tap add heron/skills
      - hermes skills tap add heron/skills-2
      - turns chat --topic 'the garden'
      - turns tool write_file --path garden/plan.md --content 'Plant the peas.'
      - "turns tool skill_manage --action create --name heron --content '---\nname: heron\ndescription: Counts herons.\n---\n\nCount the herons.\nCount the nests.\nCount the eggs.\n'"
      - "turns tool skill_manage --action create --name heron-2 --category birds --content '---\nname: heron-2\ndescription: Rings herons.\n---\n\nRing each heron.\n'"
      - "turns tool skill_manage --action create --name wren --content '---\nname: wren\ndescription: Finds wrens.\n---\n\nListen first.\n'"
      - turns gateway chat
    40 days ago:
      - hermes cron create 'every 30m' 'Feed the kites' --name kite --continuity
      - hermes cron create 300d 'Ring the plovers' --name plover
      - hermes cron notepad ? set cursor 'page 3'
      - hermes cron notepad ? set cursor-2 'page 9'
      - hermes webhook subscribe heron --prompt 'Tell me of {title}' --events push,issues --description 'The repository' --secret sk-hook-7e2a9c41b5d8f063
      - hermes webhook subscribe heron-2 --deliver telegram --deliver-chat-id 4471 --skills garden-notes
      - hermes mcp add heron --command false --connect-timeout 1 --env HERON_TOKEN=sk-mcp-19f4b7d2c8e0a635 --args one two
      - hermes config set mcp_servers.heron-2 '{"url":"https://heron.example/mcp","enabled":false,"headers":{"Authorization":"Bearer ${HERON_API_KEY}"},"tools":{"exclude":["count"]}}'
      - hermes config set mcp_servers.kite '{"command":"false","enabled":false,"env":{"KITE_SIZE":"3"}}'
      - mkdir -p .hermes/mcp-tokens && cd .hermes/mcp-tokens && umask 77 && for name in heron heron-2; do echo "{\"access_token\":\"sk-$name-40c8e2f7a9b1d536\"}" > $name.json; done
      - hermes plugins enable heron --no-allow-tool-override
      - hermes plugins enable heron-2 --no-allow-tool-override
      - hermes plugins disable disk-cleanup
      - hermes plugins install birds/plover --no-enable
      - hermes tools disable browser vision
      - hermes tools disable terminal --platform telegram
      - hermes bundles create heron --skill heron --skill wren --description 'All the birds' --instruction 'Be quiet'
      - hermes bundles create heron-2 --skill heron-2
      - hermes skin set ui_accent '#11aa22'
      - hermes kanban boards create heron --name Herons --description 'By the river' --icon bird --color blue
      - hermes kanban boards create heron-2
      - hermes kanban create 'Mend the fence' --assignee work --body 'The north side first'
      - hermes kanban create 'Paint the fence' --assignee work --parent ? --max-retries 2 --model heron
      - hermes kanban create 'Order the paint' --assignee work-2
      - hermes kanban create 'Think about bees' --triage
      - hermes kanban link ? ?
      - hermes kanban comment ? 'Ask the neighbour first'
      - hermes kanban attach ? garden/plan.md
      - hermes kanban attach ? orchard/plan.md
      - hermes kanban notify-subscribe ? --platform telegram --chat-id 4471
      - hermes kanban notify-subscribe ? --platform telegram --chat-id 44710 --thread-id 7
      - hermes project create old-garden
      - hermes project archive old-garden
      - hermes profile install shared --yes
      - hermes curator adopt --all-unmanaged --yes
      - hermes curator pin heron
      - hermes curator archive wren
      - hermes sessions pin ?
      - hermes backup --quick --label weekly
      - turns chat --continue --topic 'the spring'
      - turns chat --variant compress --topic 'the herons'
      - turns tool skill_manage --action write_file --name heron-2 --file-path references/rings.md --file-content 'Ring 4821 is blue.'
      - turns tool memory --action add --target user --content 'The user keeps herons by the river.'
      - turns slash branch 'Another way'
      - turns cron --all
    today:
      - hermes kanban create 'Pick the beans' --assignee work
      - hermes kanban create 'Shell the beans' --assignee work
      - hermes kanban create 'Dry the beans' --assignee work-2
      - hermes kanban create 'Cook the beans' --assignee work-2
      - hermes kanban claim ? --ttl 9000000
      - hermes kanban block ? 'The ladder is broken'
      - hermes kanban request-review ? --summary 'Please have a look'
      - hermes kanban complete ? --result 'All picked' --summary 'Two baskets' --metadata '{"baskets":2}'
      - hermes cron pause plover
      - hermes sessions archive --source cron --older-than 100 --yes
      - hermes curator backup
      - hermes profile export work --output work.tar.gz
      - hermes backup --output backup.zip
      - hermes config set display.compact true
      - turns chat --continue --topic 'the old days'
      - turns chat --resume ? --mode quiet --topic 'the bees'
      - turns tool patch --mode replace --path garden/plan.md --old-string peas --new-string lentils
      - turns gateway chat --topic 'the river'
      # The user has removed one bundled skill, and edited two, of which one has changed in the bundle since.
      - |
        cd .hermes/skills && set -- creative/*/SKILL.md && rm -r "${1%/*}" && echo 'Use more green.' | tee -a "$2" >> "$3"
        sed -i "s/^\($(basename "${2%/*}"):\).*/\10123456789abcdef0123456789abcdef/" .bundled_manifest
      - echo 'A note since the backup.' | tee -a .hermes/profiles/shared/memories/MEMORY.md >> .hermes/SOUL.md; echo 'Be briefer.' > shared/SOUL.md

  examples:
    - hermes project add-folder garden-2 garden/../shared --label Shared
    - hermes project set-primary garden garden-2
    - hermes kanban boards set-default-workdir heron /usr
    - hermes skin use slate
    - turns chat --continue
    - turns chat --variant error
    - turns chat --variant interrupt
    - turns chat --mode oneshot
    - turns -p work chat --mode query
    - turns gateway chat --variant compress
    - turns gateway chat --variant restart
    - turns gateway slash new
    - turns gateway slash undo
    - turns gateway slash retry
    - turns gateway slash title 'By the river'
    - turns gateway slash sethome
    - turns slash undo
    - turns slash retry
    - turns slash new
    - turns slash title 'By the river'
    - turns slash compress
    - turns slash save
    - turns slash snapshot --do restore ?
    - turns slash snapshot --do prune 1
    - turns tool memory --action replace --target user --old-text herons --content 'The user keeps kites.'
    - turns tool memory --action remove --target memory --old-text 'the old days'
    - turns tool memory --target memory --operations '{"action":"add","content":"Bees swarm in May."}' '{"action":"remove","old_text":"the bees"}'
    - turns tool skill_manage --action patch --name heron --old-string 'the nests' --new-string 'the chicks'
    - "turns tool skill_manage --action edit --name heron-2 --content '---\nname: heron-2\ndescription: Rings herons.\n---\n\nWeigh each heron.\n'"
    - turns tool skill_manage --action remove_file --name heron-2 --file-path references/rings.md
    - turns tool skill_manage --action delete --name heron-2
    - turns tool cronjob --action create --schedule 'every 3h' --prompt 'Look at the sky' --name sky
    - turns tool cronjob --action update --job-id heron --prompt 'Water the peas'
    - turns tool cronjob --action remove --job-id heron
    - turns tool delegate_task --goal 'Count the nests'
    - turns tool kanban_create --title 'Weed the path' --assignee work --parents ?
    - turns tool patch --mode replace --path garden-2/plan.md --old-string e --new-string E --replace-all true
    - hermes import backup.zip --force
    - hermes profile import work.tar.gz --name wren
    - hermes profile create wren --clone
    - hermes profile create wren --clone-all --clone-from work
    - hermes profile update shared --yes
    - [hermes profile use work, hermes profile rename work wren]
    - [hermes profile use work, hermes profile delete work-2 --yes]
    - hermes config unset HERON_API_KEY
    - hermes config unset terminal.timeout
    - hermes config set custom_providers.1.api_key sk-new-f30a8d5c2e7b1946
    - ["sed -i 's/^_config_version:.*/_config_version: 12/' .hermes/config.yaml", hermes config migrate]
    - ["printf 'provider: openrouter\nbase_url: https://heron.example/v1\n' >> .hermes/config.yaml", hermes doctor --fix]
    - hermes auth remove anthropic heron
    - hermes auth remove openrouter 1
    - hermes auth logout anthropic
    - hermes logout --provider nous
    - hermes cron edit heron --prompt 'Water the peas'
    - hermes cron edit heron --add-skill heron --schedule 'every 3h'
    - hermes cron resume plover
    - hermes cron remove heron
    - hermes cron notepad ? delete cursor
    - hermes mcp remove heron
    - hermes moa delete heron
    - hermes fallback remove
    - hermes hooks revoke '~/audit.sh'
    - hermes pairing revoke discord 4471
    - - |
        for id in 00112233aabbccdd 00112233aabbccee; do echo "\"$id\": {\"hash\": \"00\", \"salt\": \"00\", \"user_id\": \"u$id\", \"created_at\": $(date +%s)}"; done |
          paste -sd, | sed 's/.*/{&}/' | tee .hermes/pairing/telegram-pending.json > .hermes/pairing/discord-pending.json
      - hermes pairing approve discord 00112233aabbccdd
      - hermes pairing clear-pending
    - hermes kanban notify-unsubscribe ? --platform telegram --chat-id 4471
    - hermes kanban unlink ? ?
    - hermes kanban archive --rm ?
    - hermes kanban edit ? --result 'Half picked'
    - hermes project remove-folder garden garden-2
    - hermes project restore old-garden
    - hermes sessions prune --older-than 30 --yes
    - hermes sessions prune --older-than 100 --source cli --yes
    - hermes sessions export talk.jsonl --session-id ?
    - hermes sessions export --format md --session-id ? --delete-after-verified --yes
    - hermes sessions import .claude/projects/garden/talk.jsonl --from claude
    - hermes sessions recover --source .hermes/state.db --output recovered.db
    - hermes curator restore wren
    - hermes curator rollback --yes
    - hermes curator purge --days 1 --yes
    - hermes skills opt-out --remove --yes
    - hermes skills reset ? --restore --yes
    - [hermes skills snapshot export skills.json, hermes skills tap remove heron/skills, hermes skills snapshot import skills.json]
    - hermes tools enable browser
    - hermes import-agent claude-code --yes
    - hermes import-agent codex --yes
    - hermes claw migrate --yes --preset full --migrate-secrets --overwrite
    - hermes memory reset --target user --yes
    - [hermes config set memory.provider holographic, hermes memory off]
    - [hermes pause, hermes resume]
    - [hermes skills install official/finance/pptx-author --yes, hermes skills install official/finance/excel-author --yes, hermes skills uninstall pptx-author]
    - [hermes skills trust garden, hermes skills trust garden-2, hermes skills untrust garden]
    - [hermes curator pause, hermes curator resume]
    - [hermes profile alias work --name works, hermes profile alias kite --remove]
    - [hermes config set model.provider xai, hermes config set model.default grok-3, hermes migrate xai --apply]
    - ["mkdir .hermes/checkpoints/legacy-1 && echo old > .hermes/checkpoints/legacy-1/HEAD", hermes checkpoints clear-legacy --force]
    - ["cd plover && echo '# More.' >> __init__.py && git -c user.name=a -c user.email=a@example.com commit -qam More", hermes plugins update plover]
    - ["sed -i 's/\"last_status\": null/\"last_status\": \"exhausted\"/' .hermes/auth.json", hermes auth reset anthropic]
    - hermes profile describe kite --text 'For the red kites'
    - hermes journey delete heron-2 --yes
    - hermes journey delete memory:memory:1 --yes
    - hermes journey edit memory:memory:1
    - hermes pets remove wren
    - hermes pets scale 0.5
    - hermes skin set ui_ok '#22bb33'
    - hermes webhook subscribe heron --prompt 'Tell me more'
    - hermes kanban heartbeat ? --note 'Still at it'
    - hermes kanban reclaim ?
    - hermes kanban unblock ?
    - hermes kanban promote ? --force
    - hermes kanban reopen-review ?
    - hermes kanban attach-rm 1
    - hermes sessions unpin ?
    - hermes sessions rename ? 'By the river'
    - [hermes secrets onepassword set HERON_TOKEN op://birds/heron/token, hermes secrets onepassword set KITE_TOKEN op://birds/kite/token, hermes secrets onepassword remove HERON_TOKEN]
