import { defineConfig, reference } from 'fairtrial'

// For a real agent: fairtrial run --agent claude-code:claude-sonnet-5
export default defineConfig({ agent: reference() })
