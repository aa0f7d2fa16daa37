declare module "node:net" {
  export class Server {
    _listen2?: (this: Server, address: string | null, port: number, family: number, ...rest: unknown[]) => void;
  }
}

declare module "node:process" {
  export const argv: string[];
}
