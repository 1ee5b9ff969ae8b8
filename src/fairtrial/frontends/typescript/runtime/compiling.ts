// The Babel plugins for a file, and the one that keeps TypeScript's meaning where the loader alone would change it.

import type { Babel } from './shapes.ts'
import { tracking } from './tracking.ts'
import { hasLegacyDecorators } from './tsconfig.ts'

const OF_EVALUATIONS = /\bexpect\b|['"]fairtrial['"]/

export function pluginsFor(file: string, source: string): unknown[] {
  const meaning = (babel: Babel) => ({
    visitor: { Program: (path: Babel) => path.traverse(asTypeScript(babel, file)) },
  })
  if (file.includes('/node_modules/')) return [meaning]
  const isOfEvaluations = OF_EVALUATIONS.test(source) || file.includes('/evals/')
  return [meaning, (babel: Babel) => ({ visitor: tracking(babel, file, isOfEvaluations) })]
}

function asTypeScript({ types }: Babel, file: string): object {
  return {
    Decorator(path: Babel) {
      if (hasLegacyDecorators(file)) return
      const why = 'Only experimental decorators can be compiled, and tsconfig.json does not set experimentalDecorators.'
      throw Object.assign(new Error(why), { loc: path.node.loc.start })
    },

    /** A field that uses a parameter property must be set after it, and JavaScript would set it before. */
    ClassBody(body: Babel) {
      const members: Babel[] = body.node.body
      const maker = members.find((each) => each.kind === 'constructor' && each.body)
      const fields = members.filter((each) => /Property$/.test(each.type) && each.value && !each.static)
      if (!maker?.params.some(types.isTSParameterProperty) || !fields.some(({ value }) => usesThis(types, value)))
        return
      const settings = fields.map((field) => {
        const isComputed = field.computed || types.isLiteral(field.key)
        const target = types.memberExpression(types.thisExpression(), types.cloneNode(field.key), isComputed)
        const setting = types.expressionStatement(types.assignmentExpression('=', target, field.value))
        field.value = null
        return setting
      })
      const afterSuper = maker.body.body.findIndex((each: Babel) => types.isSuper(each.expression?.callee)) + 1
      maker.body.body.splice(afterSuper, 0, ...settings)
    },
  }
}

/** At once, and not in a function that runs later. */
function usesThis(types: Babel, value: Babel): boolean {
  let found = false
  types.traverseFast(value, (node: Babel) => {
    found ||= types.isThisExpression(node)
  })
  return found && !types.isFunction(value)
}
