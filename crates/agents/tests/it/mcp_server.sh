# An MCP server with one tool. It appends each call to the file that $CALLS names.
while IFS= read -r line; do
  id=$(printf '%s\n' "$line" | sed -nE 's/.*"id":("[^"]*"|[0-9]+).*/\1/p')
  case $line in
    *'"method":"initialize"'*)
      answer='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"retake","version":"0"}}' ;;
    *'"method":"tools/list"'*)
      answer='"result":{"tools":[{"name":"report_verdict","description":"Gives a verdict.","inputSchema":{"type":"object","properties":{"verdict":{"type":"string"}}}}]}' ;;
    *'"method":"tools/call"'*)
      printf '%s\n' "$line" >> "$CALLS"
      answer='"result":{"content":[{"type":"text","text":"The verdict is recorded."}]}' ;;
    *) answer='"error":{"code":-32601,"message":"Method not found"}' ;;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$answer"
done
