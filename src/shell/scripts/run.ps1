# Restores the state, has it reported now and at the exit in the format of report.rs, and returns
# the block to run. The exports are in base64: `name=value`, or a name to unset, and then a NUL.
param($cwd, $text, $adaptedText, [string]$exports)

if ($env:TASKWARDEN_CHANNEL) {
  $reply = [IO.Pipes.NamedPipeClientStream]::new('.', $env:TASKWARDEN_CHANNEL.Split('\')[-1], 'Out')
  $reply.Connect(1000)
  $env:TASKWARDEN_CHANNEL = $env:TASKWARDEN_SCRIPT = $env:TASKWARDEN_EXPORTS = $null
} else {
  # No program inherits what .NET opens.
  $reply = [IO.FileStream]::new('/dev/fd/9', 'Open', 'Write', 'ReadWrite')
  foreach ($it in 8, 9) { [Microsoft.Win32.SafeHandles.SafeFileHandle]::new($it, $true).Dispose() }
}
[AppDomain]::CurrentDomain.SetData('taskwarden', $reply)

try {
  $null = $ExecutionContext.SessionState.Path.SetLocation([WildcardPattern]::Escape($cwd))
  foreach ($it in [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($exports)).Split([char]0)) {
    if (-not $it) { continue }
    $name, $value = $it -split '=', 2
    if ($null -eq $value) { $value = [NullString]::Value }
    [Environment]::SetEnvironmentVariable($name, $value)
  }
  $reached = [Text.Encoding]::UTF8.GetBytes("`0taskwarden-reached`0")
  $reply.Write($reached, 0, $reached.Length)
  $reply.Flush()
  # Parsed alone first, so that nothing of ours can complete it, or appear in its error.
  $null = [ScriptBlock]::Create($text)
  $block = [ScriptBlock]::Create($adaptedText)
} catch {
  [Console]::Error.WriteLine($_.Exception.InnerException.Message)
  exit 1
}

$report = {
  $fields = foreach ($it in [Environment]::GetEnvironmentVariables().GetEnumerator()) { 'export', $it.Key, $it.Value }
  $here = $ExecutionContext.SessionState.Path.CurrentFileSystemLocation.ProviderPath
  $bytes = [Text.Encoding]::UTF8.GetBytes((('', 'taskwarden', 'cwd', '', "$here`n") + $fields + ('end', '')) -join "`0")
  $stream = [AppDomain]::CurrentDomain.GetData('taskwarden')
  $stream.Write($bytes, 0, $bytes.Length)
  $stream.Flush()
}
& $report
# A `finally` would make the first error end the command.
$null = $ExecutionContext.Events.SubscribeEvent($null, $null, 'PowerShell.Exiting', $null, $report, $true, $false)
$block
