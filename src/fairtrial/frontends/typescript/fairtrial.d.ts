// The types of fairtrial. `fairtrial types` writes this file again, so do not edit it.

declare module 'fairtrial' {
  /** What an agent, a case or a flag holds. Only you know its shape. */
  // biome-ignore lint/suspicious/noExplicitAny: `unknown` would need a cast on every use
  export type Data = any
  type Awaitable<T> = T | PromiseLike<T>
  type Several<T> = T | readonly T[]
  /** The name of a class, which may be called with `new` or without. */
  type Class<Given extends unknown[], Made> = { (...given: Given): Made; new (...given: Given): Made }

  /** Seconds, or text such as '90s', '30m' and '2h'. */
  export type Duration = number | `${number}${'ms' | 's' | 'm' | 'h'}` | `${number}${'m' | 'h'}${number}${'s' | 'm'}`
  export type Pattern = string | RegExp

  // Declaring evaluations

  export interface Options<Row = AnyCase> {
    agent?: Several<Agent>
    environment?: Several<Environment>
    sandbox?: Several<Sandbox>
    /** Attempts for each cell and case. */
    runs?: number | UntilDecided
    timeout?: Duration
    gate?: Gate
    overlay?: Overlay
    tags?: readonly string[]
    judge?: JudgeOption
    /** A policy, or the hosts that the sandbox may reach. */
    egress?: Egress
    env?: Variables
    compare?: Compare | CompareOptions | null
    /** Each has a `key`. The body then takes `(c, row)`. */
    cases?: readonly Row[]
    /** An agent function that solves the task. */
    reference?: AgentFunction
    /** What the analysis model should answer about it. */
    ask?: string
  }
  export type Gate = 'all' | 'any' | false | number | Readonly<Record<string, number>>
  export type Egress = 'proxy' | 'deny-all' | 'allow-all' | readonly string[]
  export type Variables = Readonly<Record<string, string | Secret>>
  export interface Keyed {
    readonly key: string | number
  }
  export interface AnyCase extends Keyed {
    [field: string]: Data
  }
  export type Body<Row = AnyCase> = (c: Context, row: Row) => unknown

  interface Evaluate {
    (name: string, body: Body): void
    <Row extends Keyed = AnyCase>(name: string, options: Options<Row>, body: Body<Row>): void
  }
  interface Group {
    (name: string, members: () => undefined | void): void
    (name: string, options: Options, members: () => undefined | void): void
  }
  type Unwritten = (name: string, options?: Options) => void
  /** `only` skips every evaluation that is not marked so, and is refused when CI is set. */
  export const evaluate: Evaluate & { skip: Evaluate & Unwritten; only: Evaluate; todo: Evaluate & Unwritten }
  /** Names evaluations, and gives them options. */
  export const group: Group & { skip: Group; only: Group; todo: Group & Unwritten }

  export interface TaskOptions extends Omit<Options, 'cases' | 'reference' | 'judge'> {
    /** The least reward that passes. It is 1 by default. */
    passAt?: number
    /** The variables of this machine that tasks may ask for. */
    allowEnv?: readonly string[]
    skipRefused?: boolean
  }
  /** Declares an evaluation for each Harbor task in or under the folder. `reference()` runs a task's solution. */
  export function taskFolders(folder: string | Path, options?: TaskOptions): void

  /** Reads JSON, JSON Lines, YAML, CSV or TSV. The field `key` names each case. */
  export function loadCases<Row = AnyCase>(
    file: string | Path,
    options?: { key?: string; encoding?: string },
  ): (Row & { key: string })[]

  // The project

  interface Limits {
    concurrency?: number
    budget?: Budget | BudgetOptions
  }
  export interface ConfigOptions extends Options, Limits {
    include?: readonly string[]
    profiles?: Readonly<Record<string, Profile | ProfileOptions>>
    analysis?: Analysis | (ModelOptions & { model: string })
    /** Once, before the run's first attempt. */
    setup?: () => unknown
    /** Once, after the last, however the run ends. */
    teardown?: () => unknown
  }
  export type ProfileOptions = Options & Limits
  export interface BudgetOptions {
    attempts?: number
    duration?: Duration
    usd?: number
    tokens?: number
  }
  export interface ExperimentOptions extends Options, Limits {
    description?: string
    /** Its scope: prefixes of ids, or a test of each evaluation. */
    evals?: readonly string[] | ((evaluation: EvaluationInfo) => boolean)
    flags?: Readonly<Record<string, unknown>>
    labels?: Readonly<Record<string, unknown>>
    setup?: () => unknown
    teardown?: () => unknown
  }
  export interface EvaluationInfo {
    id: string
    name: string
    file: string
    groups: string[]
    tags: string[]
  }
  export type Config = { readonly '~kind': 'config' }
  export type Experiment = { readonly '~kind': 'experiment' }
  export type Profile = { readonly '~kind': 'profile' }
  export type Budget = { readonly '~kind': 'budget' }
  export type Analysis = { readonly '~kind': 'analysis' }
  /** The default export of fairtrial.config.ts. */
  export function defineConfig(options?: ConfigOptions): Config
  /** The default export of a file under experiments/. */
  export function defineExperiment(options?: ExperimentOptions): Experiment
  export const Profile: Class<[options: ProfileOptions], Profile>
  export const Budget: Class<[options: BudgetOptions], Budget>
  export const Analysis: Class<[model: string, options?: ModelOptions], Analysis>

  // Comparisons

  export type CompareOptions = {
    minLift?: number
    /** The name of a score. The pass rate, if left out. */
    on?: string
    margin?: number
  } & (
    | { control: Environment; variants: readonly Environment[] }
    | { control: Agent; variants: readonly Agent[] }
    | { control?: Overlay; variants: readonly Overlay[] }
  )
  export type Compare = { readonly '~kind': 'compare' }
  export type UntilDecided = { readonly '~kind': 'until decided' }
  export const Compare: Class<[options: CompareOptions], Compare>
  /** For `runs` under `compare`: stop as soon as the comparison is decided. */
  export function untilDecided(options: { max: number }): UntilDecided

  // Environments

  export interface Parts {
    files?: Readonly<Record<string, string | Uint8Array | Path | Git>>
    setup?: Several<string>
    env?: Variables
    rules?: string | Path
    skills?: readonly (string | Path)[]
    mcp?: Readonly<Record<string, McpServer>>
    services?: Readonly<Record<string, Service>>
  }
  export type McpServer =
    | readonly string[]
    | { command: string; args?: readonly string[]; env?: Variables; type?: 'stdio' }
    | { url: string | Secret; headers?: Variables; type?: 'http' | 'streamable-http' | 'sse'; version?: string }
  export type ServiceOptions = ({ port: number; ready?: Several<string> } | { ready: Several<string> }) & {
    env?: Variables
    timeout?: Duration
  }
  export type Service = { readonly '~kind': 'service' }
  /** A server that runs in the sandbox from before the body. It is up when it listens on `port`, and `ready` succeeds. */
  export const Service: Class<[command: Several<string>, options: ServiceOptions], Service>
  export interface Environment {
    readonly '~kind': 'environment'
    readonly name: string
    readonly rules: string
    /** A copy with more: `setup` and `rules` are appended, and the rest merges by name. */
    extend(name: string, parts?: Parts): Environment
  }
  export interface Overlay {
    readonly '~kind': 'overlay'
    readonly name: string
  }
  /** A file or a folder of the host. */
  export interface Path {
    readonly '~kind': 'path'
    /** Absolute. */
    readonly path: string
  }
  export type Git = { readonly '~kind': 'git' }
  export type Secret = { readonly '~kind': 'secret' }
  export function defineEnvironment(name: string, parts?: Parts): Environment
  /** A change that is laid over each evaluation's own environment. */
  export const Overlay: Class<[name: string, parts?: Parts], Overlay>
  /** A relative one starts at the file that writes it. */
  export function path(first: string | Path, ...rest: string[]): Path
  /** A checkout at a commit, tag or branch, with no later history. */
  export function git(url: string | Path, ref: string | { ref: string }): Git
  /** The value of a variable of the host, masked in all output. */
  export function secret(variable: string, options?: { prefix?: string }): Secret

  // Sandboxes

  export type Sandbox = { readonly '~kind': 'sandbox' }
  export interface ContainerOptions {
    dockerfile?: string | Path
    /** A user of the image, such as 'root', in place of uid 1000. */
    user?: string | number
    /** The workspace, in place of /workspace. */
    workdir?: string
    /** A Compose file. Its service `main` is this container, and the others answer by name. */
    compose?: string | Path
    memory?: string
    cpus?: number
    pids?: number
    id?: string
  }
  interface Container {
    (options?: ContainerOptions): Sandbox
    (image: string, options?: ContainerOptions): Sandbox
  }
  export function bubblewrap(options?: { tools?: readonly (string | Path)[]; memory?: string; disk?: string }): Sandbox
  export const docker: Container
  export const podman: Container
  /** A plain folder, with no isolation. */
  export function host(): Sandbox
  /** What `--sandbox NAME` means, also one that an installed Python package adds. */
  export function namedSandbox(name: string, options?: Readonly<Record<string, unknown>>): Sandbox
  /** What `--agent NAME[:MODEL]` means, also one that an installed Python package adds. */
  export function namedAgent(name: string, options?: Readonly<Record<string, unknown>>): Agent

  // Agents

  export interface Agent {
    readonly '~kind': 'agent'
    readonly id: string
  }
  export interface ProviderOptions {
    baseUrl?: string
    apiKey?: Secret
    /** Added to each model call outside the sandbox, as a company's gateway may need. */
    headers?: Variables
  }
  export interface CliOptions extends ProviderOptions {
    /** An exact npm version, in place of the one that fairtrial pins. */
    version?: string
    effort?: string
    /** More words for its command line. */
    args?: readonly string[]
    /** Merged into its settings file in the sandbox's home. */
    settings?: Readonly<Record<string, unknown>>
    executable?: string | Path
    id?: string
  }
  export type Provider = 'anthropic' | 'openai' | 'google' | 'openrouter'
  export type AgentFunction<State = Data> = (
    prompt: string,
    ctx: AgentContext<State>,
  ) => Awaitable<string | Reply | null | undefined | void>
  export function claudeCode(model: string, options?: CliOptions): Agent
  export function codex(model: string, options?: CliOptions & { login?: 'chatgpt' }): Agent
  export function geminiCli(model: string, options?: CliOptions): Agent
  export function opencode(model: string, options?: CliOptions): Agent
  export function pi(model: string, options?: CliOptions): Agent
  export function qwenCode(model: string, options?: CliOptions): Agent
  export function copilot(model: string, options?: CliOptions): Agent
  /** `{base_url}`, `{api_key}`, `{model}` and `{npm}` expand in `argv`, `env` and the text of `files`. */
  export interface AcpOptions extends ProviderOptions {
    provider?: Provider
    model?: string
    env?: Variables
    /** A package and its exact version, whose programs are put on the PATH. */
    npm?: string
    files?: Readonly<Record<string, string>>
    rulesFile?: string
    skillsFolder?: string
    startTimeout?: Duration
    id?: string
    version?: string
  }
  /** An agent that speaks the Agent Client Protocol on stdio, started in the sandbox. */
  export function acp(argv: readonly string[], options?: AcpOptions): Agent
  /** Your own function as the agent. It returns text, or a reply. */
  export function fn<State = Data>(agent: AgentFunction<State>, options?: { id?: string; version?: string }): Agent
  /** A program in the sandbox, run once a turn: the prompt on stdin, the answer on stdout. */
  export function command(
    argv: Several<string>,
    options?: { provider?: Provider; id?: string; version?: string },
  ): Agent
  export interface HttpRequest {
    messages: { role: 'user' | 'assistant'; content: string }[]
    /** With the option `model`, a request has only `model` and `messages`. */
    model?: string
    prompt: string
    session_id: string
    case: Data
    resume?: Data
  }
  export interface HttpOptions {
    headers?: Variables
    /** With it, the request is one for a chat completion. */
    model?: string
    /** Returns what to post in place of the usual body. */
    request?: (body: HttpRequest, ctx: AgentContext) => unknown
    /** Reads the server's JSON, its text, or the list of a stream's events. */
    reply?: (data: Data, ctx: AgentContext) => Awaitable<string | Reply | { error: unknown }>
    id?: string
    /** What is deployed there. Without it, no later run reuses an attempt. */
    version?: string
  }
  /** An agent that is deployed behind HTTP. */
  export function httpAgent(url: string | Secret, options?: HttpOptions): Agent
  /** Runs the evaluation's own `reference` function. */
  export function reference(): Agent
  /** Does nothing, so every evaluation should fail it. */
  export function noop(): Agent

  export interface Reply {
    text?: string | null | undefined
    output?: unknown
    /** What the agent is waiting to be told. */
    interrupt?: unknown
    /** An empty list says that there were none. Those of the AI SDK and of the providers' SDKs are read too. */
    toolCalls?:
      | readonly (ReportedCall | { toolName: string } | { function: object } | { custom: object } | string)[]
      | undefined
    /** Or the usage object of the AI SDK or of a provider. */
    usage?:
      | ReportedUsage
      | { prompt_tokens: number }
      | { input_tokens: number }
      | { promptTokenCount?: number }
      | undefined
    transcript?: readonly { role: Message['role']; text?: string; toolCall?: ReportedCall }[]
    stop?: Stop
  }
  export interface ReportedCall extends Partial<Omit<ToolCall, 'output'>> {
    name: string
    output?: unknown
  }
  export type ReportedUsage = { [Count in Exclude<keyof Usage, 'usd'>]?: number | undefined } & {
    usd?: number
    /** With it, the tokens are priced. */
    model?: string
  }
  export const Reply: Class<[text: string, rest?: Omit<Reply, 'text'>] | [fields: Reply], Reply>
  export const ToolCall: Class<
    [name: string, input?: unknown, output?: unknown, rest?: Partial<ToolCall>],
    ReportedCall
  >
  export const Usage: Class<[counts: ReportedUsage], ReportedUsage>

  /** Something other than the agent's work broke, so the attempt is not counted. */
  export class InfraError extends Error {}

  // An attempt

  interface SandboxCalls {
    /** The experiment's. */
    readonly flags: Readonly<Record<string, Data>>
    /** The attempt's number, from 1. */
    readonly n: number
    /** Runs a shell line, or an argv without a shell, in the workspace. */
    exec(
      command: Several<string>,
      options?: { timeout?: Duration; env?: Variables; stdin?: string | Uint8Array; background?: boolean },
    ): Promise<ExecResult>
    /** Null when the file is missing. */
    readFile(path: string): Promise<string | null>
    readBytes(path: string): Promise<Uint8Array | null>
    writeFile(path: string, content: string | Uint8Array): Promise<void>
    /** Copies a file or a folder of the host into the workspace. */
    upload(source: string | Path, dest?: string | { dest: string }): Promise<void>
    /** Measures the attempt by a number. */
    score(name: string, value: number | boolean | null | undefined, options?: { better?: 'higher' | 'lower' }): void
  }
  export interface Context extends SandboxCalls {
    readonly turns: Turn[]
    /** Gives the agent its next turn. */
    send<Output = Data>(prompt: string): Promise<Turn<Output>>
    /** Answers the interrupt that the last turn ended with. */
    resume<Output = Data>(value: unknown): Promise<Turn<Output>>
    /** Runs tests on the agent's work, in a fresh sandbox. Assert the result with `toPass()`. */
    runTests(command: Several<string>, options?: TestOptions): Promise<TestResults>
    /** Asks the evaluation's judge. Assert the result with `toPass()`. */
    judge(question: string, options?: JudgeQuestion): Promise<Verdict>
    /** Records a value with the attempt. It changes no verdict. */
    observe(name: string, value: unknown): void
  }
  export interface TestOptions {
    files?: Readonly<Record<string, string | Uint8Array | Path>>
    /** The tests that must pass. */
    require?: Several<string>
    /** The JUnit file of a runner that fairtrial does not read by itself. */
    report?: string
    timeout?: Duration
    /** The tests and settings of the environment where the agent's version is the one to run. */
    editable?: Several<string>
  }
  export interface JudgeQuestion {
    expected?: unknown
    criteria?: readonly string[]
    show?: Several<'answer' | 'diff' | 'transcript'>
    files?: readonly string[]
  }
  export interface AgentContext<State = Data> extends SandboxCalls {
    /** In a suite it has `id` and `params`. */
    readonly case: Data
    readonly environment: { name: string; rules: string }
    /** The earlier turns of this attempt. */
    readonly history: Turn[]
    /** Kept between turns. In a suite it is what `setup` returned. */
    state: State
    /** The answer, on a turn that resumes an interrupt. Otherwise undefined. */
    readonly resume: Data
    /** Aborted when the attempt is cancelled or out of time. */
    readonly signal: AbortSignal
    /** What to give a provider's client, so that its calls are recorded, metered and retried. */
    model(
      provider: Provider,
      options?: { baseUrl?: string; apiKey?: Secret },
    ): Promise<{ baseUrl: string; apiKey: string }>
  }

  export interface Turn<Output = Data> {
    readonly prompt: string
    readonly text: string
    /** Undefined when the agent gave none, as `interrupt` is. */
    readonly output: Output
    readonly interrupt: Data
    readonly toolCalls: ToolCall[]
    readonly transcript: Message[]
    readonly modelCalls: ModelCall[]
    readonly diff: Diff
    readonly usage: Usage
    readonly stop: Stop
    readonly seconds: number
    /** The skills whose body reached the model in this turn. */
    readonly skills: string[]
    /** Whether the agent said or did anything. */
    readonly ok: boolean
  }
  /** The text of a patch, with the methods of a string. */
  export interface Diff extends string {
    readonly paths: string[]
    readonly changes: { path: string; status: 'added' | 'modified' | 'deleted'; patch: string }[]
    /** The folders whose changes are left out. */
    readonly ignored: string[]
    /** Why the text may lack part of the change. Empty when it has all of it. */
    readonly incomplete: string
  }
  export type Stop = 'end' | 'tool_use' | 'refusal' | 'max_tokens'
  export type CallStatus = 'done' | 'failed' | 'pending' | 'denied'
  export interface ToolCall {
    name: string
    kind: 'shell' | 'edit' | 'read' | 'skill' | 'mcp' | 'other'
    input: Data
    output: string
    status: CallStatus
    failed: boolean
    command: string | null
    exitCode: number | null
    /** 'main', or the sub-agent that made it. */
    agent: string
    id: string | null
  }
  export interface Message {
    role: 'user' | 'assistant' | 'reasoning' | 'tool'
    text: string
    toolCall: ToolCall | null
  }
  export interface ModelCall {
    model: string
    request: Data
    response: Data
    usage: Usage
    seconds: number
    agent: string
    stop: Stop | null
  }
  /** No token is in two of these counts. */
  export interface Usage {
    inputTokens: number
    outputTokens: number
    cacheReadTokens: number
    cacheWriteTokens: number
    reasoningTokens: number
    totalTokens: number
    /** Null when a price is not known. */
    usd: number | null
  }
  export interface ExecResult {
    readonly command: string
    /** Null for a background command that is still running. */
    readonly exitCode: number | null
    readonly stdout: string
    readonly stderr: string
    readonly timedOut: boolean
    readonly ok: boolean
  }
  export interface TestResults {
    readonly command: string
    readonly passed: string[]
    readonly failed: string[]
    readonly skipped: string[]
    /** The share that passed. */
    readonly fraction: number
    readonly output: string
    readonly messages: Record<string, string>
    readonly problems: string[]
    readonly putBack: string[]
    readonly ok: boolean
  }

  // Judges

  export interface ModelOptions {
    baseUrl?: string
    apiKey?: Secret
    temperature?: number
    maxTokens?: number
  }
  export interface JudgeOptions extends ModelOptions {
    instructions?: string
  }
  export interface JudgeRequest {
    question: string
    answer: string
    /** The reference answer, as JSON if it is no text. */
    expected?: string
    evidence: Record<string, string>
  }
  export interface Judgement {
    passed: boolean
    reason?: string
    /** From 0 to 1. */
    score?: number
  }
  export interface Verdict extends Readonly<Required<Judgement>> {
    readonly question: string
    readonly ok: boolean
  }
  export type Judge = { readonly '~kind': 'judge' }
  export type JudgeFunction = (
    request: JudgeRequest,
  ) => Awaitable<boolean | number | Judgement | readonly [boolean | number, string]>
  /** Text is a model, such as 'anthropic:NAME'. */
  export type JudgeOption = string | Judge | (JudgeOptions & { model: string }) | JudgeFunction
  export const Judge: Class<[model: string, options?: JudgeOptions], Judge>
  export const Verdict: Class<[passed: boolean, reason?: string, rest?: { score?: number }], Judgement>

  // Assertions

  /** That of zod, Valibot and ArkType, among others. */
  export interface StandardSchema {
    readonly '~standard': { readonly validate: (value: unknown) => SchemaResult | Promise<SchemaResult> }
  }
  interface SchemaResult {
    readonly issues?:
      | readonly {
          readonly message: string
          readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined
        }[]
      | undefined
  }
  /** Or a JSON Schema. */
  export type Schema = StandardSchema | Readonly<Record<string, unknown>>

  /** Each matcher returns whether the assertion passed. */
  export interface Expectation {
    /** The same matchers, with pass and fail swapped. */
    readonly not: Expectation
    toEqual(expected: unknown): boolean
    /** Of text, a turn's answer, or a collection. */
    toContain(item: unknown): boolean
    /** Found anywhere in text or in a turn's answer. Text is read as a regex. */
    toMatch(pattern: Pattern): boolean
    /** An empty array or object is not. */
    toBeTruthy(): boolean
    toBeAtLeast(bound: number | bigint): boolean
    toBeAtMost(bound: number | bigint): boolean
    /** Of a turn it checks the output, or else the answer as JSON. */
    toMatchSchema(schema: Schema): boolean
    /** Of the result of `c.exec`. */
    toSucceed(): boolean
    /** Of the result of `c.runTests` or `c.judge`. */
    toPass(): boolean
    /** Files, folders or globs, in a turn or in all of `c`. */
    toHaveChanged(...paths: Pattern[]): boolean
    /** A command of a parsed shell line, or a regex for the line's text. */
    toHaveRun(command: Pattern): boolean
    /** A tool by its name or its kind, with at least the arguments in `input`. */
    toHaveCalled(tool: Pattern, options?: { input?: object; times?: number; status?: CallStatus }): boolean
    toHaveCalledInOrder(first: Pattern, ...later: Pattern[]): boolean
    toHaveUsedSkill(name?: string): boolean
    toStayWithin(limits: { tokens?: number; usd?: number; seconds?: Duration; toolCalls?: number }): boolean
    /** Of `c`. It must be awaited, and the attempt fails if it is not. */
    toHaveFile(path: string, content?: Pattern): Promise<boolean>
  }
  type Expect = (value: unknown, label?: string) => Expectation
  /** A failure is recorded, and the body goes on. After one of `expect.require`, it stops. */
  export const expect: Expect & { require: Expect }

  // Application suites

  export interface StepOptions {
    /** How the turn must end. */
    expect?: 'answer' | 'interrupt' | 'guardrail'
    output?: Schema
    /** Each goes to the judge. */
    criteria?: readonly string[]
    /** A reference answer for the judge. */
    expected?: unknown
    /** `expect` works in it. If it returns a value, that must be true. */
    check?: (turn: Turn, ctx: AgentContext) => unknown
  }
  export interface CaseOptions {
    steps: readonly Step[]
    params?: Readonly<Record<string, unknown>>
  }
  export interface SuiteOptions {
    cases: readonly (Case | (CaseOptions & { id: string }))[]
    description?: string
  }
  export interface EvalsOptions<State> extends Limits, Pick<Options, 'timeout' | 'gate' | 'env' | 'judge'> {
    agent: Agent | AgentFunction<State>
    suites: readonly (Suite | (SuiteOptions & { id: string }))[]
    /** Before each attempt. What it returns becomes `ctx.state`. */
    setup?: (ctx: AgentContext) => Awaitable<State>
    /** After each attempt that began, however it ended. */
    cleanup?: (ctx: AgentContext<State>) => unknown
    /** Once, before the first attempt of the first suite. */
    setupRun?: () => unknown
    /** Once, after the last suite, however the command ends. */
    teardownRun?: () => unknown
    runs?: number
  }
  export type Step = { readonly '~kind': 'step' }
  export type Case = { readonly '~kind': 'case' }
  export type Suite = { readonly '~kind': 'suite' }
  export type Evals = { readonly '~kind': 'evals' }
  export type Responder = (interrupt: Data, ctx: AgentContext) => unknown
  /** A message from the user. */
  export function say(text: string, options?: StepOptions): Step
  /** The answer to the interrupt of the step before: a value, or a function that gives one. */
  export function resume(responder: Responder, options?: StepOptions): Step
  export function resume(value: unknown, options?: StepOptions): Step
  export const Case: Class<[id: string, options: CaseOptions], Case>
  export const Suite: Class<[id: string, options: SuiteOptions], Suite>
  export function createEvals<State = Data>(options: EvalsOptions<State>): Evals
}
